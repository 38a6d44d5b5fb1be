create table r1 (x int, y int)
create table r2 (x int, y int)
create table r3 (x int primary key, y int)
insert into r1 values (1, 1), (1, 2), (2, null), (null, 3), (3, 0), (1, 1)
insert into r2 values (0, 1), (1, 3), (2, 2), (2, 3), (null, null)
insert into r3 values (1, 2), (2, 2), (3, 1), (4, null)
create table empty (x int, y int)
create table dept (id int primary key, name text not null, budget numeric)
create table emp (id bigint primary key, name varchar(20), dept int, pay numeric(8,2), hired date, score float8, tags text[])
insert into dept values (1, 'ops', 1.0), (2, 'dev', 1.00), (3, 'art', null), (4, 'none', 0)
insert into emp values (1, 'ann', 1, 100, '2020-01-01', 1.5, '{a,b}'), (2, 'bob', 1, 80.5, '2020-01-03', -0.5, '{}'), (3, 'cy', 2, 100, '2020-01-04', 2, '{b}'), (4, 'di', 2, null, '2021-06-01', null, null), (5, 'o''e', null, 55.555, null, 2, '{c,a}'), (6, 'flo', 2, 70, '2020-01-04', 0, '{a}')
create view paid (who, amount) as select name, pay from emp where pay is not null order by pay desc, name
create function twice(n int) returns int language sql as $$select n * 2$$
create function twice(s text) returns text return s || s
create function or_zero(int) returns int language sql strict as 'select coalesce($1, 0)'
create function dept_name(wanted int) returns text language sql as $$select name from dept where id = wanted$$
create function best(d int) returns text begin atomic select name from emp where dept = d order by score desc nulls last; end
create function staff(d int) returns table (who text, amount numeric) language sql as $$select name, pay from emp where dept = d$$
create function upto(n int) returns setof int language sql as $$select generate_series(1, upto.n)$$
create function tally(n int) returns bigint return (select count(*) filter (where n > 1) from r2)
